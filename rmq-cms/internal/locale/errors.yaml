# The service's errors, by their format strings. One with no English here is shown as the service words it. errors.go explains the slots.
'%s %q has unfinished messages; finish or discard them first':
  en: '{1:error} {2} has unfinished messages; finish or discard them first'
  zh-CN: '{1:error} {2} 还有未结束的消息，请先让它们完成或将其丢弃'
'%s has role %q; take it away first':
  zh-CN: '{1} 仍拥有角色 {2}，请先收回'
'a relay of the outbox is running, and its next report would bring the outbox back; stop it first':
  zh-CN: '该发件箱仍有中继在运行，它下次上报时发件箱会重新出现，请先停止中继'
'another message has the id that a delivery needs':
  zh-CN: '投递所需的 ID 已被另一条消息占用'
'job %q is still running; stop it first':
  zh-CN: '任务 {1} 仍在运行，请先停止它'
'message %q already exists with another mode, destination, body, key, headers or delay':
  zh-CN: '消息 {1} 已存在，且内容不同'
'message %q belongs to a topic; redeliver one of its deliveries, or filter by its id and a queue':
  zh-CN: '消息 {1} 属于主题，请重新投递它在某个队列的投递，或按它的 ID 和队列筛选'
'message %q cannot be checked: %s has no check.url':
  en: 'message {1} cannot be checked, because {2:error} has no check URL'
  zh-CN: '无法回查消息 {1}，因为{2:error} 没有回查地址'
'message %q has changed meanwhile, and is now %s':
  en: 'message {1} has changed meanwhile, and is now {2:state}'
  zh-CN: '消息 {1} 在此期间已有变动，现在的状态是{2:state}'
'message %q is %s, and only a done one can be redelivered':
  en: 'message {1} is {2:state}, and only a done one can be redelivered'
  zh-CN: '消息 {1} 的状态是{2:state}，只有已完成的消息才能重新投递'
'message %q is %s, so it cannot be %s':
  en: 'message {1} is {2:state}, so it cannot be {3}'
  zh-CN: '消息 {1} 的状态是{2:state}，因此不能{3:error}'
'message %q is a call-off, which is never delivered':
  zh-CN: '消息 {1} 是撤回请求，不会被投递'
'message %q is delayed, and never goes out early':
  zh-CN: '消息 {1} 是延时消息，不会提前发出'
'message %q is going out just now':
  zh-CN: '消息 {1} 此刻正在发出'
'message %q waits for message %q, which has the same key':
  zh-CN: '消息 {1} 在等待业务键相同的消息 {2}'
'message %q was called off by its producer, so it cannot be restored':
  zh-CN: '消息 {1} 已被生产者撤回，无法恢复'
'must be the value that a count returned, together with its time':
  zh-CN: '必须是统计返回的数量，并附上统计的时间'
'they became dead again at once, and each message has its reason':
  zh-CN: '它们随即再次成为死信，原因见各条消息'
'they changed or were purged between the count and their turn':
  zh-CN: '在统计之后、轮到它们之前，它们已有变动或已被清理'
'%q is a built-in role, which cannot be changed; choose another name':
  zh-CN: '{1} 是内置角色，不可修改，请换一个名称'
'is taken: %s %q exists':
  en: 'is taken: {1} {2} exists'
  zh-CN: '已被占用：{1:error} {2} 已存在'
'cannot change while queue %q has unfinished messages':
  zh-CN: '队列 {1} 还有未结束的消息，不能修改'
'cannot be set: token %q has no previous secret that still works':
  en: 'token {1} has no previous secret that still works'
  zh-CN: '令牌 {1} 没有仍然有效的上一个密钥'
'queue %q has had message %q, or no longer binds it':
  zh-CN: '队列 {1} 已收到过消息 {2}，或其绑定已不再匹配'
'queue %q is bound to topic %q; remove that binding first':
  zh-CN: '队列 {1} 绑定在主题 {2} 上，请先移除该绑定'
'this would remove the last admin; give the admin role to another user first':
  zh-CN: '这会移除最后一位管理员，请先把 admin 角色授予其他用户'
'topic %q has no binding for queue %q; bind it first':
  zh-CN: '主题 {1} 没有绑定队列 {2}，请先绑定'
'cannot be %s while queue %q has a binding that does not fit it; unbind that first':
  zh-CN: '队列 {2} 的绑定不适用于类型 {1}，请先解除该绑定'
'cannot change while the topic feeds queues that you may not see':
  zh-CN: '主题绑定了你无权查看的队列，不能修改'
'the settings have changed since they were read':
  en: 'someone has changed these settings meanwhile; look at them again'
  zh-CN: '设置在此期间已被修改，请重新查看'
'%s expires at %s, so it cannot create, prolong or set the secret of a user or token that lasts longer':
  zh-CN: '{1} 将于 {2} 过期，因此不能创建、延长有效期更长的用户或令牌，也不能设置其密钥'
'%s has no password; log in as a user':
  zh-CN: '{1} 没有密码，请以用户身份登录'
'%s has the %s permission for %q, which %s does not hold':
  en: '{1} has the permission {2:permission} for {3}, which you do not hold'
  zh-CN: '{1:error} 对 {3} 拥有{2:permission}权限，而你没有'
'%s lacks the %s permission for %.120q':
  en: 'you lack the permission {2:permission} for {3}'
  zh-CN: '你对 {3} 没有{2:permission}权限'
'the caller lacks the %s permission for %.120q':
  en: 'you lack the permission {1:permission} for {2}'
  zh-CN: '你对 {2} 没有{1:permission}权限'
'%s lacks the %s permission for some of the queues of job %q':
  en: 'you lack the permission {2:permission} for some of the queues of job {3}'
  zh-CN: '你对任务 {3} 的部分队列没有{2:permission}权限'
'%s lacks the %s permission for the message''s queue or topic':
  en: 'you lack the permission {2:permission} for the message''s queue or topic'
  zh-CN: '你对该消息的队列或主题没有{2:permission}权限'
'%s lacks the %s permission':
  en: 'you lack the permission {2:permission}'
  zh-CN: '你没有{2:permission}权限'
'%s lacks the operate permission for some of the outbox''s queues and topics':
  en: 'you lack the permission “Operate” for some of the outbox''s queues and topics'
  zh-CN: '你对该发件箱的部分队列和主题没有“运维”权限'
'%s lacks the read permission for the outbox''s queues and topics':
  en: 'you lack the permission “Read” for the outbox''s queues and topics'
  zh-CN: '你对该发件箱的队列和主题没有“查看”权限'
'producer %q has other settings; to change them, give its stored secret or use a token with the write_queues permission':
  en: 'you lack the permission “Write queues” for {1}'
  zh-CN: '你对 {1} 没有“管理队列”权限'
'can only hold %v':
  zh-CN: '只能包含 {1}'
'must be one of %s':
  zh-CN: '必须是以下之一：{1}'
'must be one of %v':
  zh-CN: '必须是以下之一：{1}'
'must be one of %v to %s, or be left out':
  en: 'does not go with the action {2:bulk}'
  zh-CN: '不适用于{2:bulk}操作'
'is empty; it must be 1 to %d bytes':
  zh-CN: '不能为空，须为 1 到 {1} 字节'
'is required to run messages again: give the time of the fix, so that what was handled since has no second effect':
  zh-CN: '再次执行消息时必须填写：请给出修复的时间，以免此后处理过的消息再次生效'
'must be between 1 and 1000':
  zh-CN: '必须在 1 到 1000 之间'
'%.130q is in no header of the first %d lines; line %d has %.200q':
  zh-CN: '前 {2} 行的表头中都没有 {1}，第 {3} 行是 {4}'
'is %d, but line %d has %d columns':
  zh-CN: '填的是 {1}，但第 {2} 行只有 {3} 列'
'is needed, because line %d has several: %.200q. Give its header or its number. If the line is one entry, put it in double quotes':
  zh-CN: '第 {1} 行有多列：{2}。请填写列的表头或序号。如果整行就是一项，请给它加上双引号'
'needs a list':
  zh-CN: '需要先提供清单'
'is wrong':
  zh-CN: '不正确'
'must be the next_cursor of the previous page':
  en: 'the link to this page is damaged; go back to the first page'
  zh-CN: '本页的链接已损坏，请回到第一页'
'can be broker only when target.kind is %s':
  en: 'the broker can confirm only if the target is a RabbitMQ queue or exchange'
  zh-CN: '只有投递方式为 RabbitMQ 队列或交换机时，才能以 Broker 确认为准'
'must be in the future':
  zh-CN: '必须是将来的时间'
'must not be in the future':
  zh-CN: '不能是将来的时间'
'must not be blank':
  zh-CN: '不能只含空白字符'
'must be run, to have the effect again even if an inbox has recorded the message, or skip, to have it only if none has':
  en: 'choose whether to skip the message or to run it again'
  zh-CN: '请选择跳过还是再次执行'
'is a %s, and only a discard can be undone':
  en: 'is a {1:bulk}, and only a discard can be undone'
  zh-CN: '该任务是{1:bulk}，只有丢弃任务可以撤销'
'is required to undo: name the job that discarded the messages':
  zh-CN: '撤销时必须指定丢弃了这些消息的任务'
'ran on a release that kept no list of its messages; filter by the time of their change':
  zh-CN: '该任务运行于不记录消息清单的旧版本，请改按消息的变动时间筛选'
'has a fault on line %d: %s':
  en: 'has a fault on line {1}: {2}'
  zh-CN: '第 {1} 行有误：{2:error}'
'is a workbook or an archive; save it as CSV':
  zh-CN: '这是工作簿或压缩包，请另存为 CSV'
'is empty, without even a header; the command that wrote it may have failed':
  zh-CN: '内容为空，连表头都没有，生成它的命令可能失败了'
'must be ids or keys':
  zh-CN: '必须是消息 ID 或业务键'
'must say whether the list holds ids or keys':
  zh-CN: '请选择清单中是消息 ID 还是业务键'
'must not start with "amq.", which RabbitMQ reserves':
  zh-CN: '不能以 RabbitMQ 保留的“amq.”开头'
'needs the consumer''s acknowledgement, so done_on cannot be broker':
  en: 'needs “Done when” to be “The consumer acknowledges”'
  zh-CN: '需要把“完成条件”设为“消费者应答”'
'is required':
  zh-CN: '必须填写'
'cannot limit the schedule permission: a scheduler serves every queue':
  zh-CN: '不能限定“调度”权限，因为调度器服务于所有队列'
'holds %.40q; a pattern is 1 to %d bytes with no white space, "/" or ","':
  zh-CN: '{1} 无效：每项须为 1 到 {2} 字节，且不含空白、“/”或“,”'
'must hold at least one of %v':
  en: 'choose at least one'
  zh-CN: '请至少选择一项'
'is required, unless you name one topic':
  zh-CN: '必须填写，除非指定了一个主题'
'must be between %v and %d messages a second, or 0 for no limit':
  zh-CN: '必须在每秒 {1} 到 {2} 条之间，0 表示不限'
'is required to %s a message: say how you know the transaction''s outcome':
  zh-CN: '必须填写：请说明你如何得知事务的结果'
'selects dead messages, which %s does not take':
  en: 'selects dead messages, which {1:bulk} does not take'
  zh-CN: '选中的是死信，{1:bulk}不处理死信'
'holds %q, which is not a role':
  zh-CN: '{1} 不是已有的角色'
'must name 1 to %d roles':
  zh-CN: '请选择 1 到 {1} 个角色'
'cannot be %s: the service has no broker; start it with --amqp':
  en: 'cannot be {1:target}, because the service has no broker; start it with --amqp'
  zh-CN: '不能是{1:target}，因为服务没有配置 Broker，请用 --amqp 启动服务'
'can be set only when target.queue_type is classic; from RabbitMQ 4, a quorum queue has priorities without it':
  en: 'can be set only for the queue type “Classic”; from RabbitMQ 4, a quorum queue has priorities without it'
  zh-CN: '只能用于经典队列。从 RabbitMQ 4 起，仲裁队列无需此项即支持优先级'
'must be between 1 and %d, or 0 for no priorities':
  en: 'must be between 1 and {1}, or empty for no priorities'
  zh-CN: '必须在 1 到 {1} 之间，留空表示不启用优先级'
'is required for an exchange when done_on is consumer: name the RabbitMQ queue that consumers read':
  en: 'is required for an exchange whose consumer acknowledges: name the RabbitMQ queue that consumers read'
  zh-CN: '交换机以消费者应答为完成条件时必须填写：请给出消费者读取的 RabbitMQ 队列'
'must be after from':
  en: 'must be after the start of the period'
  zh-CN: '必须晚于起始时间'
'must not be before %sfrom':
  en: 'must not be before the start of the period'
  zh-CN: '不能早于起始时间'
'is required to backfill, and goes with no other action':
  zh-CN: '补发时必须指定，其他操作不能指定'
'cannot be set together with queue':
  en: 'cannot be set together with a queue'
  zh-CN: '不能与队列同时指定'
'the address has a "%%" or a ";" that is not percent-encoded':
  zh-CN: '地址中有未经百分号编码的“%”或“;”'
'can be set only when target.kind is %s':
  en: 'can be set only for the target {1:target}'
  zh-CN: '只能用于投递方式{1:target}'
'must be set when target.kind is %s, and only then':
  en: 'is required for the target {1:target}'
  zh-CN: '投递方式为{1:target}时必须填写'
'cannot hold %s, which belongs to RMQ or to HTTP itself':
  zh-CN: '不能包含 {1}，它由 RMQ 或 HTTP 本身使用'
'do not follow a changed URL; give these again, or remove them: %s':
  zh-CN: '修改地址后不会沿用，请重新填写或删除这些请求头：{1}'
'has a %% that starts no valid escape; write a percent sign as %%25':
  zh-CN: '含有无效的 % 转义，百分号本身请写作 %25'
'has a header with no value; to delete one, name it in remove_secret_headers':
  en: 'has a header with no value; to delete a stored one, tick its box'
  zh-CN: '有请求头没有值。如需删除已保存的请求头，请勾选对应的选项'
'has a host or a port that is not valid; write it as in https://example.com:8443/path':
  zh-CN: '主机或端口无效，请写成 https://example.com:8443/path 的形式'
'has a name that HTTP cannot carry; use letters, digits and dashes, as in X-Api-Key':
  zh-CN: '名称不符合 HTTP 的要求，请只用字母、数字和连字符，例如 X-Api-Key'
'has a value for %s that HTTP cannot carry; it must be one line of ASCII, with no white space around it':
  zh-CN: '{1} 的值不符合 HTTP 的要求，须为一行 ASCII 文本，且首尾没有空白'
'may not use the name %q, which RMQ or RabbitMQ reserves':
  zh-CN: '不能使用 RMQ 或 RabbitMQ 保留的名称 {1}'
'must be %d to %d characters long':
  zh-CN: '长度须为 {1} 到 {2} 个字符'
'must be an absolute http:// or https:// URL':
  zh-CN: '必须是以 http:// 或 https:// 开头的完整地址'
'must be between %s and %s':
  zh-CN: '必须在 {1} 到 {2} 之间'
'must be more than 0; give it a value or leave it out':
  zh-CN: '必须大于 0，也可以留空'
'must be valid UTF-8':
  zh-CN: '必须是有效的 UTF-8 文本'
'must not hold control characters':
  zh-CN: '不能含有控制字符'
'must not hold white space; write a space as %%20':
  zh-CN: '不能含有空白，空格请写作 %20'
'names %s twice, or both sets and removes it':
  zh-CN: '{1} 出现了两次，或同时被设置和删除'
'need names of 1 to %d bytes of UTF-8, with no control characters':
  zh-CN: '名称须为 1 到 {1} 字节的 UTF-8 文本，且不含控制字符'
'need values in valid UTF-8; that of %q is not':
  zh-CN: '{1} 的值不是有效的 UTF-8 文本'
'must not hold a user or password, because readers see it; in %s.secret_headers, set Authorization to "Basic USER:PASSWORD"':
  en: 'must not hold a user or password, because readers see it; under “Secret headers”, write Authorization: Basic USER:PASSWORD'
  zh-CN: '不能包含用户名或密码，因为能查看配置的人都会看到。请在“保密请求头”中填写 Authorization: Basic USER:PASSWORD'
'must not hold white space, "/", "*" or ",", or be only dots':
  zh-CN: '不能含有空白、“/”、“*”或“,”，也不能只由点组成'
'starts with "whsec_", so the rest must be base64':
  zh-CN: '以“whsec_”开头时，其余部分必须是 base64'
'may be given only once':
  zh-CN: '只能出现一次'
'cannot go with a secret, or with its removal':
  zh-CN: '不能与填写密钥或删除密钥同时使用'
'is required when a secret or a secret header is set':
  zh-CN: '设置了密钥或保密请求头时必须填写'
'must be between the years 1 and 9999':
  zh-CN: '年份必须在 1 到 9999 之间'
'cannot match %.40q: RabbitMQ''s rules skip names that start with "x-"':
  zh-CN: '无法匹配 {1}，因为 RabbitMQ 的规则会跳过以“x-”开头的名称'
'%s %.120q does not exist':
  en: '{1} {2} does not exist'
  zh-CN: '{1:error} {2} 不存在'
'%s %q is not declared; declare it with declare%s, PUT /api/v1/%ss/%s or rmq apply':
  en: 'there is no {1} {2}; it may have been deleted'
  zh-CN: '{1:error} {2} 不存在，可能已被删除'
'job %q is unknown, or has been purged':
  zh-CN: '任务 {1} 不存在，或已被清理'
'message %q is unknown, or has been purged':
  zh-CN: '消息 {1} 不存在，或已被清理'
'outbox %q is unknown, or has been forgotten':
  zh-CN: '发件箱 {1} 不存在，或已被移除'
'role %q does not exist':
  zh-CN: '角色 {1} 不存在'
'there is no role %.120q':
  zh-CN: '角色 {1} 不存在'
'there is no token %.120q':
  zh-CN: '令牌 {1} 不存在'
'%q is not declared; declare the queue first':
  en: 'there is no queue {1}; create it first'
  zh-CN: '队列 {1} 不存在，请先创建'
'%q was never declared':
  zh-CN: '{1} 从未声明过'
'has %d entries; the limit is %d':
  zh-CN: '共有 {1} 项，上限是 {2}'
'is %d bytes; the limit is %d (4 MiB)':
  zh-CN: '共 {1} 字节，上限是 {2}（4 MiB）'
'has more than %d entries; split it by period':
  zh-CN: '超过了 {1} 项，请按时间段拆分'
'has too many entries for one request; use rmq reconcile':
  zh-CN: '条目太多，一次请求无法处理，请使用 rmq reconcile'
'has %d waits; the limit is %d':
  zh-CN: '共有 {1} 个间隔，上限是 {2}'
'the key %q has more than %d messages; reconcile them by their ids':
  zh-CN: '业务键 {1} 的消息超过 {2} 条，请改用消息 ID 对账'
'the limit is %d users and tokens together, and %d roles':
  zh-CN: '用户和令牌合计最多 {1} 个，角色最多 {2} 个'
'the request is larger than %d bytes (%d MiB)':
  zh-CN: '请求超过了 {1} 字节（{2} MiB）'
'the request is larger than %d bytes':
  zh-CN: '请求超过了 {1} 字节'
'are %d bytes together; the limit is %d (32 KiB)':
  zh-CN: '合计 {1} 字节，上限是 {2}（32 KiB）'
'are over the limit of %d headers and %d bytes together':
  zh-CN: '超过了上限：最多 {1} 个请求头，合计 {2} 字节'
'is %d bytes; the limit is %d':
  zh-CN: '共 {1} 字节，上限是 {2}'
'the request''s body did not arrive in full':
  zh-CN: '请求没有完整送达'
'%s; try again':
  en: '{1}; try again'
  zh-CN: '{1:error}，请重试'
'%s of the database is down; try again':
  zh-CN: '数据库的分片不可用（{1}），请重试'
'cannot reach the service: %v':
  zh-CN: '无法连接服务（{1}）'
'no answer from the service: %v':
  zh-CN: '服务没有响应（{1}）'
'the call was cancelled':
  zh-CN: '请求已取消'
'the call failed: %v':
  zh-CN: '请求失败（{1}）'
'the database does not answer, so the token cannot be checked':
  zh-CN: '数据库没有响应，因此无法验证身份'
'the request arrived slowly while memory was short; try again':
  zh-CN: '内存紧张时请求传输过慢，请重试'
'the service is overloaded, or its database is stalled; try again':
  zh-CN: '服务过载或数据库卡顿，请重试'
'the service is overloaded; try again':
  zh-CN: '服务过载，请重试'
'too many large requests are in flight; try again':
  zh-CN: '正在处理的大请求过多，请重试'
'too many logins are under way; try again':
  zh-CN: '正在进行的登录过多，请重试'
'was wrong too often; try again in a minute':
  zh-CN: '输错次数过多，请一分钟后再试'
'internal error; the service''s log has the cause':
  zh-CN: '内部错误，原因见服务的日志'

# Parts of other errors
'queue':
  zh-CN: '队列'
'topic':
  zh-CN: '主题'
'producer':
  zh-CN: '生产者'
'user':
  zh-CN: '用户'
'token':
  zh-CN: '令牌'
'queue %q':
  zh-CN: '队列 {1}'
'topic %q':
  zh-CN: '主题 {1}'
'producer %q':
  zh-CN: '生产者 {1}'
'role %q':
  zh-CN: '角色 {1}'
'confirmed by anyone but its producer':
  zh-CN: '由生产者以外的人确认'
'cancelled':
  zh-CN: '取消'
'checked again':
  zh-CN: '重新回查'
'resent':
  zh-CN: '重发'
'discarded':
  zh-CN: '丢弃'
'restored':
  zh-CN: '恢复'
'it is longer than %d bytes':
  zh-CN: '超过了 {1} 字节'
'it has %d columns and not %d, so a value may hold the separator; export the list as CSV':
  zh-CN: '有 {1} 列而不是 {2} 列，可能有值含有分隔符，请把清单导出为 CSV'
'a quote is not closed, or text follows it':
  zh-CN: '引号没有闭合，或引号后还有文本'
'it counts %d rows, so the first line is a header; name it as the column':
  zh-CN: '它统计了 {1} 行，因此第一行是表头，请把它填为列名'
'it counts %d rows, but %d have a value; the others may be NULL, or the list is not whole':
  zh-CN: '它统计了 {1} 行，但只有 {2} 行有值，其余可能是 NULL，或清单不完整'
'it is not UTF-8; save the list as CSV in UTF-8':
  zh-CN: '不是 UTF-8，请把清单另存为 UTF-8 编码的 CSV'
'a spreadsheet has rounded the value to %s; format the column as text, and enter it again':
  zh-CN: '表格软件已把该值舍入为 {1}，请把该列设为文本格式后重新输入'
'%.40q is too long for an id or a key, or holds a control character':
  zh-CN: '{1} 作为 ID 或业务键太长，或含有控制字符'
'another transaction was in the way':
  zh-CN: '与另一个事务冲突'
'the database is unavailable':
  zh-CN: '数据库不可用'
